version: 1
axes:
  reactor: [near, far]
parameters:
  amplitude: {value: 0.085, bounds: [0, 1], label: Amplitude}
  power: {axes: [reactor], value: {near: 2, far: 4}, sigma_percent: 10, unit: GW}
  detector:
    mass: 20
    efficiency: {value: 0.8, sigma_relative: 0.02}
    scale: {value: 1, sigma: 0.005}
correlations:
  - names: [detector.efficiency, detector.scale]
    matrix: [[1, 0.5], [0.5, 1]]
