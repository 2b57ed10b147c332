"""Time-varying autoregressive models, and the modes that they hold."""
