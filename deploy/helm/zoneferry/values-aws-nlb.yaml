# One internal NLB with fixed addresses, for DNS on UDP and TCP and for peers.
# It needs the AWS Load Balancer Controller, v2.14.0 or later, and pod addresses
# that the VPC routes. It has never been tried on a real NLB.
#
# If a cluster in config has exports, the NLB leads to ports.export, and so
# shows only what is exported.

nlb:
  enabled: true
  # Examples: give one subnet for each zone, and a free address in each.
  subnets:
    - {id: subnet-a, address: 10.0.1.53}
    - {id: subnet-b, address: 10.0.2.53}
  # Gives those addresses as the answer for ns.<zone>.
  nameservers: true
  deregistrationDelaySeconds: 120

service:
  type: LoadBalancer
  # Narrow this to the VPCs of your clients and peers.
  sourceRanges: [10.0.0.0/8]

# A UDP flow stays on its target until the deregistration delay ends, and the
# delay starts some time after SIGTERM.
drainSeconds: 150
terminationGracePeriodSeconds: 180
