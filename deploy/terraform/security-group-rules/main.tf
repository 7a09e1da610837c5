# The ingress rules that a zoneferry gateway needs behind an NLB.

locals {
  federated = length(var.peer_cidrs) > 0

  # With exports, the NLB's clients get the export port, and lose the port that
  # shows everything.
  has_exports = var.export_port != null
  dns_cidrs   = local.has_exports ? var.insider_cidrs : setunion(var.insider_cidrs, var.client_cidrs)
  export_openings = {
    for protocol in ["udp", "tcp"] :
    "export-${protocol}" => { protocol = protocol, port = var.export_port, cidrs = var.client_cidrs } if local.has_exports
  }

  # Without TCP, everything works until an answer outgrows a datagram.
  # A TCP target group may or may not keep a peer's address, so the peer port
  # admits the NLB too.
  openings = {
    dns-udp = { protocol = "udp", port = var.dns_port, cidrs = local.dns_cidrs }
    dns-tcp = { protocol = "tcp", port = var.dns_port, cidrs = local.dns_cidrs }
    health  = { protocol = "tcp", port = var.admin_port, cidrs = var.load_balancer_cidrs }
    peer    = { protocol = "tcp", port = var.peer_port, cidrs = local.federated ? setunion(var.peer_cidrs, var.load_balancer_cidrs) : var.peer_cidrs }
  }

  rules = merge([
    for name, opening in merge(local.openings, local.export_openings) : {
      for cidr in opening.cidrs : "${name} from ${cidr}" => { protocol = opening.protocol, port = opening.port, cidr = cidr }
    }
  ]...)
}

resource "aws_vpc_security_group_ingress_rule" "from_range" {
  for_each = local.rules

  security_group_id = var.security_group_id
  description       = "zoneferry ${each.key}"
  ip_protocol       = each.value.protocol
  from_port         = each.value.port
  to_port           = each.value.port
  cidr_ipv4         = each.value.cidr
  tags              = var.tags
}

# Replicas read each other's lists of peers directly, not through the NLB.
resource "aws_vpc_security_group_ingress_rule" "from_replicas" {
  count = local.federated ? 1 : 0

  security_group_id            = var.security_group_id
  description                  = "zoneferry peer from replicas"
  ip_protocol                  = "tcp"
  from_port                    = var.peer_port
  to_port                      = var.peer_port
  referenced_security_group_id = var.security_group_id
  tags                         = var.tags
}
