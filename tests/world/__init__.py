"""The test world: a whole stack on moto, with a clock that tests move and receivers on loopback.

A typical test takes the `world` fixture and goes through these steps:

- `endpoint = world.endpoint(500)` creates an endpoint whose receiver answers 500.
- `world.publish()` publishes an event. Nothing is sent yet.
- `world.run(HOUR)` lets an hour pass, and delivers the queue messages that come due in it.
- `endpoint.requests` has what the receiver got, and `endpoint.delivery()` what the API shows.

Read `stack` first, then `receiver`, and then `faults`, which makes AWS calls fail. `aws`,
`index_lag`, `permissions` and `shortcuts` adapt moto, and few tests touch them. `processes` is for
the tests that run `hookpost` as a real process, in real time.
"""
