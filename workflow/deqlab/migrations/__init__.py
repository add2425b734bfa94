"""What earlier releases stored, brought into today's form as it is read. No other code knows of those releases."""
