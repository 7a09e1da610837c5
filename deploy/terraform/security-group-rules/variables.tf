variable "security_group_id" {
  description = "The group of the gateway's pods, nodes or hosts."
  type        = string
}

variable "client_cidrs" {
  description = "Where DNS clients are. An NLB keeps their addresses on a TCP_UDP listener."
  type        = set(string)

  validation {
    condition     = length(var.client_cidrs) > 0 && alltrue([for c in var.client_cidrs : can(cidrnetmask(c)) && !endswith(c, "/0")])
    error_message = "List at least one IPv4 range, such as 10.2.0.0/16, and not 0.0.0.0/0."
  }
}

variable "insider_cidrs" {
  description = "Where the cluster's own resolvers are. They keep dns_port when export_port is set."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for c in var.insider_cidrs : can(cidrnetmask(c)) && !endswith(c, "/0")])
    error_message = "List IPv4 ranges, such as 10.1.0.0/16, and not 0.0.0.0/0."
  }
}

variable "load_balancer_cidrs" {
  description = "The NLB's subnets, which health checks come from."
  type        = set(string)

  validation {
    condition     = length(var.load_balancer_cidrs) > 0 && alltrue([for c in var.load_balancer_cidrs : can(cidrnetmask(c))])
    error_message = "List the IPv4 range of each of the NLB's subnets, such as 10.1.1.0/24."
  }
}

variable "peer_cidrs" {
  description = "Where other clusters' gateways are. Leave it empty without federation."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for c in var.peer_cidrs : can(cidrnetmask(c))])
    error_message = "List IPv4 ranges, such as 10.2.0.0/16."
  }
}

variable "dns_port" {
  description = "The port that the gateway listens on, not the NLB's port 53."
  type        = number
  default     = 8053
}

variable "export_port" {
  description = "The port of export_listen, if there are exports. client_cidrs then get it in place of dns_port."
  type        = number
  default     = null
}

variable "admin_port" {
  description = "The gateway's admin port."
  type        = number
  default     = 8153
}

variable "peer_port" {
  description = "The gateway's federation port."
  type        = number
  default     = 8054
}

variable "tags" {
  description = "Tags for every rule."
  type        = map(string)
  default     = {}
}
