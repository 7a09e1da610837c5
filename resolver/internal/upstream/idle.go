package upstream

import (
	"slices"
	"time"
)

// takeIdle returns the connection used last, so that the rest can age out.
func (p *Pool) takeIdle(path *path) *conn {
	path.mu.Lock()
	defer path.mu.Unlock()
	last := len(path.idle) - 1
	if last < 0 {
		return nil
	}
	c := path.idle[last]
	path.idle = slices.Delete(path.idle, last, last+1)
	p.idle.Add(-1)
	return c
}

func (p *Pool) putIdle(path *path, c *conn) bool {
	path.mu.Lock()
	defer path.mu.Unlock()
	if path.closed {
		return false
	}
	path.idle = append(path.idle, c)
	p.idle.Add(1)
	return true
}

// makeRoom closes an idle connection if a new one would pass the bound.
func (p *Pool) makeRoom() {
	if p.busy.Load()+p.idle.Load() <= maxSockets {
		return
	}
	for _, s := range *p.servers.Load() {
		for _, path := range s.paths {
			if c := p.takeIdle(path); c != nil {
				c.Close()
				return
			}
		}
	}
}

// expireIdle runs after each probe. It closes the connections that could reach
// maxIdle before the next one, or all of them if the path is down.
func (p *Pool) expireIdle(path *path) {
	path.mu.Lock()
	defer path.mu.Unlock()
	path.idle = slices.DeleteFunc(path.idle, func(c *conn) bool {
		if !path.down.Load() && time.Since(c.lastUsed) < maxIdle-probeEvery {
			return false
		}
		c.Close()
		p.idle.Add(-1)
		return true
	})
}

// closePath closes the idle connections, and lets no more be pooled.
func (p *Pool) closePath(path *path) {
	path.mu.Lock()
	defer path.mu.Unlock()
	path.closed = true
	for _, c := range path.idle {
		c.Close()
		p.idle.Add(-1)
	}
	path.idle = nil
}
