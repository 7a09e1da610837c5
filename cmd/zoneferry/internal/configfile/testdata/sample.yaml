listen: 5353
admin: ""
allow: [10.0.0.0/8, 192.0.2.1]
drain: 10s
clusters:
  - name: east
    zones:
      - east.internal
      - consul.local
    upstreams: 10.0.0.5
    transport: tcp
    short_names: true
cache:
  max_bytes: 16MiB
  hold: 250ms
udp:
  max_size: 1400
