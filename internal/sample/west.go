package sample

// West returns a second catalog. It shares the web, api and db services and the
// node name n1 with [East], which lacks its search service.
func West() []Instance {
	return []Instance{
		{Service: "web", Node: "n1", NodeAddress: "10.2.0.1", Port: 8080},
		{Service: "web", Node: "n2", NodeAddress: "10.2.0.2", Port: 8080},
		{Service: "search", Node: "n1", NodeAddress: "10.2.0.1", Port: 9200},
		{Service: "api", Node: "n1", NodeAddress: "10.2.0.1", Address: "10.2.1.1", Port: 9000},
		{Service: "db", Node: "n2", NodeAddress: "10.2.0.2", Port: 5432},
	}
}
