# Every key of an export rule, a denied peer, and steering.
# No rule shows the service "web" to export_listen.
config:
  clusters:
    - name: east
      zones: [east.fleet.internal]
      consul: {address: "http://127.0.0.1:8500"}
      networks: [100.96.0.0/11]
      exports:
        - {services: ["api-*"], except: [api-admin], via: [172.26.0.10], port: 443}
        - {tag: shared, tagged_address: wan, keep: [172.26.0.0/16], to: [west.fleet.internal]}
      cordoned: true
  groups:
    - zone: fleet.internal
      members: ["*.fleet.internal"]
      min_instances: 2
      rules:
        - {services: [web], mode: weighted, weights: [{member: east.fleet.internal, weight: 9}]}
  translate:
    - {zone: west.fleet.internal, from: 100.96.0.0/11, to: 10.192.0.0/11}
federation:
  deny: [old.fleet.internal]
networkPolicy:
  enabled: true
  exportFrom: [{ipBlock: {cidr: 172.18.0.0/16}}]
