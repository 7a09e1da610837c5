package sample

// West returns a second catalog. It shares the web service and the node name n1
// with [East], and alone has the search service.
func West() []Instance {
	return []Instance{
		{Service: "web", Node: "n1", NodeAddress: "10.2.0.1", Port: 8080},
		{Service: "web", Node: "n2", NodeAddress: "10.2.0.2", Port: 8080},
		{Service: "search", Node: "n1", NodeAddress: "10.2.0.1", Port: 9200},
	}
}
