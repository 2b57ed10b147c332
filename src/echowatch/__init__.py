"""Always-on damage detection for permanently installed ultrasonic sensors."""
