# Two Consul clusters, east and west, federated on one machine: see docs/compose.md.
#
#   coredns -+-> balancer-east -> gateway-east (x2) -> consul-east
#            +------------------> gateway-west ------> consul-west
name: zoneferry

x-confined: &confined
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges=true"]

x-consul: &consul
  <<: *confined
  image: ${IMAGE_CONSUL:-hashicorp/consul:1.14.11}
  entrypoint: [consul, agent, -dev, -config-file=/config/consul.hcl]
  healthcheck:
    # This fails until there is a leader.
    test: [CMD, consul, operator, raft, list-peers]
    interval: 5s
    start_period: 30s

x-gateway: &gateway
  <<: *confined
  image: zoneferry:compose
  # The certs service builds it.
  pull_policy: never
  command: [serve, --config, /config/zoneferry.yaml]
  environment:
    ZONEFERRY_ADMIN: ":8153"

services:
  certs:
    <<: *confined
    image: zoneferry:compose
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        # With no value, it comes from the environment or else the Dockerfile.
        - IMAGE_GO
    command: [certs, --dir, /pki, east.fleet.internal, west.fleet.internal]
    healthcheck: {disable: true}
    network_mode: none
    volumes: ["pki:/pki"]

  consul-east:
    <<: *consul
    networks: [east]
    volumes: ["${CONFIG_DIR:-./deploy/compose}/east:/config:ro"]

  gateway-east:
    <<: *gateway
    deploy: {replicas: 2}
    depends_on:
      certs: {condition: service_completed_successfully}
      consul-east: {condition: service_healthy}
    networks: [east, fleet]
    volumes:
      - ${CONFIG_DIR:-./deploy/compose}/east:/config:ro
      - pki:/pki:ro
      # A gateway sees no key but its own.
      - /dev/null:/pki/ca.key:ro
      - /dev/null:/pki/west.fleet.internal.key:ro

  balancer-east:
    <<: *confined
    image: ${IMAGE_NGINX:-nginx:1.28.0-alpine}
    entrypoint: [nginx, -e, stderr, -c, /config/nginx.conf]
    # The image's own SIGQUIT would wait for the peers' links, which never end.
    stop_signal: SIGTERM
    depends_on:
      gateway-east: {condition: service_healthy}
    networks:
      fleet: {ipv4_address: "${FLEET_NET:-172.29.53}.10"}
    ports:
      - 127.0.0.1:${EAST_PORT:-8053}:8053/udp
      - 127.0.0.1:${EAST_PORT:-8053}:8053/tcp
      - 127.0.0.1:${EAST_ADMIN_PORT:-8153}:8153
    # An owner, since a restart resets the mode to that of the folder underneath.
    tmpfs: ["/tmp:uid=65532"]
    volumes: ["${CONFIG_DIR:-./deploy/compose}/east:/config:ro"]

  consul-west:
    <<: *consul
    networks: [west]
    volumes: ["${CONFIG_DIR:-./deploy/compose}/west:/config:ro"]

  gateway-west:
    <<: *gateway
    depends_on:
      certs: {condition: service_completed_successfully}
      consul-west: {condition: service_healthy}
    networks:
      west: {}
      fleet: {ipv4_address: "${FLEET_NET:-172.29.53}.20"}
    ports:
      - 127.0.0.1:${WEST_PORT:-8063}:8053/udp
      - 127.0.0.1:${WEST_PORT:-8063}:8053/tcp
      - 127.0.0.1:${WEST_ADMIN_PORT:-8163}:8153
    volumes:
      - ${CONFIG_DIR:-./deploy/compose}/west:/config:ro
      - pki:/pki:ro
      - /dev/null:/pki/ca.key:ro
      - /dev/null:/pki/east.fleet.internal.key:ro

  coredns:
    <<: *confined
    image: ${IMAGE_COREDNS:-coredns/coredns:1.12.1}
    entrypoint: [/coredns, -conf, /Corefile]
    # The official binary carries this capability, and will not start without it.
    cap_add: [NET_BIND_SERVICE]
    depends_on:
      balancer-east: {condition: service_started}
      gateway-west: {condition: service_healthy}
    environment:
      FLEET_NET: ${FLEET_NET:-172.29.53}
    networks:
      fleet: {ipv4_address: "${FLEET_NET:-172.29.53}.53"}
    ports:
      - 127.0.0.1:${COREDNS_PORT:-1053}:53/udp
      - 127.0.0.1:${COREDNS_PORT:-1053}:53/tcp
    volumes: ["${CONFIG_DIR:-./deploy/compose}/Corefile:/Corefile:ro"]

networks:
  # Each Consul shares a network with its own gateways only.
  east: {internal: true}
  west: {internal: true}
  # CoreDNS forwards to addresses, not names, so those are fixed, below ip_range.
  fleet:
    ipam:
      config:
        - subnet: ${FLEET_NET:-172.29.53}.0/24
          ip_range: ${FLEET_NET:-172.29.53}.128/25
          gateway: ${FLEET_NET:-172.29.53}.1

volumes:
  pki:
