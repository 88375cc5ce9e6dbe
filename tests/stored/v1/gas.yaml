format: gna tpc gas
version: 1
drift_velocity: 0.0055
transverse_diffusion: 0.0185
longitudinal_diffusion: 0.032
attachment: 0.0
energy_per_electron: 26
cluster_sizes: [0.75, 0.25]
