# Every option but those in extras.yaml and exports.yaml, on top of values-aws-nlb.yaml.
image:
  repository: registry.example/zoneferry
  tag: "1"
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullSecrets: [registry]
config:
  allow: [10.0.0.0/8, 127.0.0.1]
  clusters:
    - name: east
      zones: [east.fleet.internal]
      consul: {address: "http://127.0.0.1:8500", token_file: /etc/zoneferry/secrets/consul.token/token}
  groups:
    - {zone: fleet.internal, members: ["*.fleet.internal"]}
  cache: {max_bytes: 100000000}
  limits: {pending_queries: 1000000}
  log: {format: json}
secrets: [consul.token]
federation:
  enabled: true
  advertise: gw.east.example:9054
  accept: [fleet.internal]
  caConfigMap: fleet-ca
  certificate: {enabled: true, dnsNames: [east.fleet.internal], issuerRef: {name: fleet-ca}}
ports: {dns: 9053, admin: 9153, peer: 9054}
resources:
  requests: {memory: 512Mi}
  limits: {memory: 0.5Gi}
autoscaling: {enabled: true}
podDisruptionBudget: {maxUnavailable: 25%}
service:
  clusterIP: 10.96.0.53
  loadBalancerClass: service.k8s.aws/nlb
  annotations: {example.com/owner: dns}
ingressNginx: {enabled: true, sourceRanges: [192.168.10.0/24, "fd00::/64"]}
networkPolicy:
  enabled: true
  dnsFrom: [{ipBlock: {cidr: 172.16.0.0/16}}]
  adminFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  peerFrom: [{ipBlock: {cidr: 172.17.0.0/16}}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
serviceAccountName: default
priorityClassName: system-cluster-critical
podLabels: {team: dns}
podAnnotations: {example.com/owner: dns}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
