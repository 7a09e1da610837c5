output "rule_ids" {
  description = "Each rule's ID, by a name such as \"dns-udp from 10.2.0.0/16\"."
  value = merge(
    { for name, rule in aws_vpc_security_group_ingress_rule.from_range : name => rule.id },
    { for rule in aws_vpc_security_group_ingress_rule.from_replicas : "peer from replicas" => rule.id },
  )
}
