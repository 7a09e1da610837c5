package admin

import (
	_ "embed"
	"html/template"
	"net/http"
	"time"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/report"
)

// The page has no script, and may load nothing.
const pagePolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed page.html
var pageText string

func parsePage() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"zone":    display.Zone,
		"peer":    display.Peer,
		"millis":  display.Millis,
		"size":    display.Size,
		"hitRate": report.Queries.HitRate,
		"uptime":  func(seconds float64) time.Duration { return time.Duration(seconds) * time.Second },
	}).Parse(pageText))
}

// view is what the page shows.
type view struct {
	report.Status
	Picture     picture
	Name, Type  string
	Explanation *report.Explanation
	Error       error
}

func (s *Server) page(w http.ResponseWriter, r *http.Request) {
	v := view{Name: r.FormValue("name"), Type: r.FormValue("type")}
	if v.Name != "" {
		explanation, err := s.explainRequest(r)
		v.Error = err
		if err == nil {
			v.Explanation = &explanation
		}
	}
	v.Status = s.gateway.Status()
	v.Picture = draw(&v.Status)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	if err := s.template.Execute(w, v); err != nil {
		s.log.Debug("the status page was cut short", "error", err)
	}
}
