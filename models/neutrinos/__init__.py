"""What the neutrino experiments share: their data files, options, reports and figures."""
