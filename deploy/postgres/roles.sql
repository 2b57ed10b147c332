-- Run once by psql, as the superuser. The daemon creates its own tables.
\set echowatch_password `cat /run/secrets/database-echowatch`
\set grafana_password `cat /run/secrets/database-grafana`

CREATE ROLE echowatch LOGIN PASSWORD :'echowatch_password';
CREATE DATABASE echowatch OWNER echowatch;
REVOKE ALL ON DATABASE echowatch FROM PUBLIC;

-- Anyone who can sign in to Grafana can send any SQL as this role.
CREATE ROLE grafana LOGIN PASSWORD :'grafana_password' CONNECTION LIMIT 10;
ALTER ROLE grafana SET statement_timeout = '30s';
-- The planner expects the unpacking views to be huge, and would spend longer compiling than running.
ALTER ROLE grafana SET jit = off;
GRANT CONNECT ON DATABASE echowatch TO grafana;

\connect echowatch
ALTER DEFAULT PRIVILEGES FOR ROLE echowatch GRANT SELECT ON TABLES TO grafana;
