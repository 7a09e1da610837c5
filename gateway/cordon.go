package gateway

// logCordons logs the cordons that began or ended when the configuration in force
// replaced one with the given clusters. The caller holds mu.
func (g *Gateway) logCordons(before []Cluster) {
	was := map[string]bool{}
	for _, c := range before {
		was[c.Name] = c.Cordoned
	}
	for _, c := range g.cfg.Clusters {
		if c.Cordoned && !was[c.Name] {
			g.log.Info("a cordon has begun; groups use the cluster only for names that no other member has", "cluster", c.Name)
		} else if !c.Cordoned && was[c.Name] {
			g.log.Info("a cordon has ended", "cluster", c.Name)
		}
	}
}
