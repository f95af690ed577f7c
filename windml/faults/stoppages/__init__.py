"""Which alarms stop a turbine, of what kind, for how long, and at what cost."""
