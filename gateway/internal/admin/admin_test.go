package admin

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/zoneferry/zoneferry/internal/report"
)

func TestABusyGatewayAnswers429AndABadOption400(t *testing.T) {
	s := &Server{gateway: Gateway{
		Explain: func(context.Context, report.ExplainRequest) (report.Explanation, error) {
			return report.Explanation{}, report.ErrBusy
		},
		Services: func(context.Context, report.ServicesRequest) (report.Services, error) {
			return report.Services{}, report.ErrBusy
		},
	}}
	for _, c := range []struct {
		handler http.HandlerFunc
		target  string
		want    int
	}{
		{s.explain, "/explain?name=web&fresh=1", http.StatusTooManyRequests},
		{s.services, "/services", http.StatusTooManyRequests},
		{s.explain, "/explain?name=web&fresh=maybe", http.StatusBadRequest},
	} {
		reply := httptest.NewRecorder()
		c.handler(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.target, nil))
		if reply.Code != c.want {
			t.Errorf("%s: got %d, want %d", c.target, reply.Code, c.want)
		}
	}
}
