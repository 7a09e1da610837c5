package admin

import (
	"context"
	"net/url"
	"strings"

	"github.com/zoneferry/zoneferry/internal/report"
)

// shownServices bounds the table. A search finds the services beyond it.
const shownServices = 200

// listing is the result of a search for services.
type listing struct {
	report.Services
	Rows  []report.Service
	Total int
	Error error
}

// list searches for the text anywhere in a name, unless it has a * of its own.
func (s *Server) list(ctx context.Context, form url.Values) *listing {
	pattern := strings.TrimSpace(form.Get("services"))
	if pattern != "" && !strings.Contains(pattern, "*") {
		pattern = "*" + pattern + "*"
	}
	found, err := s.gateway.Services(ctx, report.ServicesRequest{Pattern: pattern, OnlyIn: strings.TrimSpace(form.Get("only_in"))})
	total := len(found.Services)
	return &listing{Services: found, Rows: found.Services[:min(total, shownServices)], Total: total, Error: err}
}
