# For sites that still run ingress-nginx, which is retired. Others need only
# service.type LoadBalancer.
#
# A LoadBalancer address of its own takes port 53 to ingress-nginx,
# whose TCP and UDP services lead to the gateway. Nothing binds port 53 on a
# node, so a node-local cache can keep it. docs/kubernetes.md has the two
# arguments that the controller needs. It has never been tried on a real one.

ingressNginx:
  enabled: true
  namespace: ingress-nginx
  # Required. The gateway sees every client as a controller pod, whose private
  # address passes "allow". Only these ranges keep strangers out.
  sourceRanges: []

# Time for the controller to drop a stopping pod from its endpoints.
drainSeconds: 20
