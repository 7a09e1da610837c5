# Both clusters are dc1 and serve .consul, as clusters that grew up apart do.
node_name            = "east-1"
client_addr          = "0.0.0.0"
log_level            = "warn"
disable_update_check = true

# Nothing runs at the addresses below.

services {
  id      = "web-1"
  name    = "web"
  address = "10.1.0.1"
  port    = 8080
}

services {
  id      = "web-2"
  name    = "web"
  address = "10.1.0.2"
  port    = 8080
}

services {
  id      = "db-1"
  name    = "db"
  address = "10.1.0.3"
  port    = 5432
  tags    = ["primary"]
}
