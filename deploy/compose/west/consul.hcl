# Both clusters are dc1 and serve .consul, as clusters that grew up apart do.
node_name            = "west-1"
client_addr          = "0.0.0.0"
log_level            = "warn"
disable_update_check = true

# Nothing runs at the addresses below.

services {
  id      = "web-1"
  name    = "web"
  address = "10.2.0.1"
  port    = 8080
}

services {
  id      = "search-1"
  name    = "search"
  address = "10.2.0.2"
  port    = 9200
}
