package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/gateway"
)

// This program serves one Consul cluster as east.internal, and asks it for a
// service.
func Example() {
	consulDNS, stopConsul := startConsul()
	defer stopConsul()

	cfg := gateway.DefaultConfig()
	cfg.Listen = []string{"127.0.0.1:0"}
	cfg.Admin = ""
	cfg.Clusters = []gateway.Cluster{{
		Name:      "east",
		Zones:     []string{"east.internal"},
		Upstreams: []string{consulDNS},
	}}
	g, err := gateway.New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer g.Close()
	go g.Run(context.Background())

	query := new(dns.Msg).SetQuestion("web.service.east.internal.", dns.TypeA)
	reply, err := dns.Exchange(query, g.Status().Listen[0])
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, record := range reply.Answer {
		fmt.Println(record.Header().Name, record.(*dns.A).A)
	}
	// Output: web.service.east.internal. 10.1.0.7
}

// startConsul stands in for a Consul agent. Every service has one instance.
func startConsul() (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	answer := func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.Authoritative = true
		header := dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
		reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IPv4(10, 1, 0, 7)}}
		_ = w.WriteMsg(reply)
	}
	server := &dns.Server{Listener: listener, Handler: dns.HandlerFunc(answer)}
	go func() { _ = server.ActivateAndServe() }()
	return listener.Addr().String(), func() { _ = server.Shutdown() }
}
