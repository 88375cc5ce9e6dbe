{format: gna sar radar, version: 1, carrier: 9600000000.0, chirp_rate: 2500000000000000.0,
  pulse_length: 4.0e-08, sampling_rate: 125000000.0, near_range: 45.0, prf: 1000.0,
  speed: 90.0, doppler_centroid: 201.16026501881404, height: 30.0, beamwidth: 0.05235987755982989,
  presum: 4, doppler_bandwidth: 150.0, window: 1.0, delay: 0.0}
