"""What is measured on trained models, and the verdicts that follow."""
