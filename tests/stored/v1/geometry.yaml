format: gna tpc geometry
version: 1
sectors: 6
drift_length: 50
regions:
- {start: 20, rows: 10, height: 1.0, pad_width: 0.5}
first_angle: 0.0
margin: 0.0
field: 0.25
