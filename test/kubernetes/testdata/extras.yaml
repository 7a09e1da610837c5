# Additions to the pod and to every object, the alerts and the test pod.
commonLabels: {cost-center: "42"}
extraEnv:
  - {name: GOMAXPROCS, value: "2"}
extraVolumes:
  - {name: scratch, emptyDir: {}}
extraVolumeMounts:
  - {name: scratch, mountPath: /scratch}
initContainers:
  - name: prepare
    image: registry.example/prepare:1
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
helmTest: {lookup: web.service.east.fleet.internal}
