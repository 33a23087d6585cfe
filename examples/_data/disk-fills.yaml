# A scenario for the disk-space monitor: the disk fills, is cleaned, and fills again.
from: 2027-01-04T09:00:00Z
until: 2027-01-04T10:00:00Z
steps:
  probe: [{ output: 88 }, { output: 91 }, { output: 95 }, { output: 60 }, { output: 93 }]
  alarm: { result: fail }
