package sample

// North returns a third catalog, whose only service is in [West] too.
func North() []Instance {
	return []Instance{{Service: "search", Node: "n1", NodeAddress: "10.3.0.1", Port: 9200}}
}
