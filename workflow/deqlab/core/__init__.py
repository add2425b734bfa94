"""What every layer shares: errors, problem shapes, random streams and classes named by import path."""
