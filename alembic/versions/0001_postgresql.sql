-- Waveforms do not compress, and trying costs more than writing them.
ALTER TABLE readings ALTER samples SET STORAGE EXTERNAL;
ALTER TABLE results ALTER residual SET STORAGE EXTERNAL, ALTER score SET STORAGE EXTERNAL;
ALTER TABLE checkpoints ALTER state SET STORAGE EXTERNAL;

-- These rows change with every reading. Spare room lets an update stay on its page.
ALTER TABLE sensors SET (fillfactor = 50);
ALTER TABLE channels SET (fillfactor = 50);

-- Value i, from 0, of packed little-endian float32. Null if it is not finite.
CREATE FUNCTION float32_at(packed bytea, i integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (1 - 2 * (get_byte(packed, 4 * i + 3) >> 7))
    * (get_byte(packed, 4 * i) + (get_byte(packed, 4 * i + 1) << 8)
        + ((get_byte(packed, 4 * i + 2) & 127) << 16)
        + (least((get_byte(packed, 4 * i + 3) & 127) + (get_byte(packed, 4 * i + 2) >> 7), 1) << 23))
    * power(2::float8, nullif(greatest(
        ((get_byte(packed, 4 * i + 3) & 127) << 1) + (get_byte(packed, 4 * i + 2) >> 7), 1), 255) - 150);

-- The concatenation fetches the value from out-of-line storage once, not once per byte.
CREATE FUNCTION unpack_float32(packed bytea) RETURNS TABLE (i integer, value double precision)
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT n, float32_at(whole.bytes, n)
    FROM (SELECT packed || ''::bytea AS bytes OFFSET 0) whole,
        generate_series(0, length(whole.bytes) / 4 - 1) n;
END;

CREATE VIEW channel_status AS
SELECT c.id AS channel_id, s.site, s.name AS sensor, c.name AS channel, c.kind, c.state, c.reason,
    c.readings, to_timestamp(c.last_time) AS last_time,
    to_timestamp(c.last_received_at) AS last_received_at, c.last_verdict, c.last_scored,
    c.temperature_c, c.peak_score, c.threshold, c.baseline_id
FROM channels c JOIN sensors s ON s.id = c.sensor_id;

CREATE VIEW score_history AS
SELECT channel_id, reading, to_timestamp(time) AS time, time AS unix_time, temperature_c, verdict,
    peak_score, threshold, stretch, gain
FROM results WHERE run = 0;

-- Always filter the views below by channel_id, and by reading where they have it.
CREATE VIEW waveform_samples AS
SELECT r.channel_id, r.reading, u.i AS sample, r.start_s + u.i / r.sample_rate_hz AS time_s,
    (r.start_s + u.i / r.sample_rate_hz) * r.wave_speed_m_s / 2 AS distance_m, u.value
FROM readings r, unpack_float32(r.samples) u;

CREATE VIEW result_cells AS
SELECT r.channel_id, r.reading, to_timestamp(r.time) AS time, i AS cell,
    p.start_s + i * p.step_s AS time_s,
    (p.start_s + i * p.step_s) * p.wave_speed_m_s / 2 AS distance_m,
    sqrt(float32_at(whole.residual, 2 * i) ^ 2 + float32_at(whole.residual, 2 * i + 1) ^ 2)
        AS residual,
    float32_at(whole.score, i) AS score, r.threshold,
    -- The baseline learns a defect's echo, which then leaves the residual. Its size is kept here.
    (SELECT max(d.amplitude) FROM indications d
        WHERE d.baseline_id = r.baseline_id AND d.reading = r.reading
            AND round((d.arrival_s - p.start_s) / p.step_s) = i) AS indication
FROM results r JOIN portraits p USING (baseline_id),
    LATERAL (SELECT r.residual || ''::bytea AS residual, r.score || ''::bytea AS score OFFSET 0) whole,
    generate_series(0, length(whole.score) / 4 - 1) i
WHERE r.run = 0;

CREATE VIEW portrait_cells AS
SELECT c.id AS channel_id, i AS cell, p.start_s + i * p.step_s AS time_s,
    (p.start_s + i * p.step_s) * p.wave_speed_m_s / 2 AS distance_m,
    float32_at(whole.baseline, i) AS baseline, float32_at(whole.noise, i) AS noise,
    float32_at(whole.detectable, i) AS detectable
FROM channels c JOIN portraits p USING (baseline_id),
    LATERAL (SELECT p.baseline || ''::bytea AS baseline, p.noise || ''::bytea AS noise,
        p.detectable || ''::bytea AS detectable OFFSET 0) whole,
    generate_series(0, p.cells - 1) i;
