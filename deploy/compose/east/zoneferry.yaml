clusters:
  - name: east
    zones: [east.fleet.internal, consul.local]
    cordoned: false
    upstreams: [consul-east]
    consul: {address: "http://consul-east:8500"}
groups:
  # Members are named, not matched by "*", so that both clusters prefer east
  # and it does not matter which of them CoreDNS asks.
  - zone: fleet.internal
    mode: failover
    members: [east.fleet.internal, west.fleet.internal]
    # Uncomment these lines to send 10% of the lookups for web to west.
    #rules:
    #  - services: [web]
    #    mode: weighted
    #    weights: [{member: east.fleet.internal, weight: 90}, {member: west.fleet.internal, weight: 10}]
  - {zone: all.fleet.internal, mode: merge, members: ["*.fleet.internal"]}
federation:
  advertise: balancer-east:8054
  replicas: gateway-east:8054
  peers: [gateway-west:8054]
  ca_file: /pki/ca.crt
  cert_file: /pki/east.fleet.internal.crt
  key_file: /pki/east.fleet.internal.key
