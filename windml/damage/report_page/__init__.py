"""The report for a customer, in which the findings can be reviewed."""
