"""The profile likelihood: scans, asymmetric errors and impacts."""
