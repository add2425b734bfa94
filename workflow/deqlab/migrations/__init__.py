"""Stored configs, models and stamps of earlier formats, brought into today's form as they are read."""
