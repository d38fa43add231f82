package node

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
)

// ports are bound before anything else starts, so that the cluster is told only of addresses that work.
type ports struct {
	sql, peer, http net.Listener
	advertised      Addresses
}

func listen(cfg *Config) (*ports, error) {
	p := &ports{}
	var errs [3]error
	p.sql, p.advertised.SQL, errs[0] = bind("--sql", cfg.SQL, cfg.Advertise)
	p.peer, p.advertised.Peer, errs[1] = bind("--peer", cfg.Peer, cfg.Advertise)
	p.http, p.advertised.HTTP, errs[2] = bind("--http", cfg.HTTP, cfg.Advertise)
	if err := errors.Join(errs[:]...); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func bind(flag, address, host string) (listener net.Listener, advertised string, err error) {
	// This also refuses an empty address, which Listen would take for all interfaces.
	given, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, "", fmt.Errorf("%s takes host:port: %w", flag, err)
	}
	if listener, err = net.Listen("tcp", address); err != nil {
		return nil, "", fmt.Errorf("%s: %w", flag, err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	switch {
	case host != "":
	case bound.IP.IsUnspecified():
		host, err = os.Hostname()
	default:
		host = given
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(bound.Port)), err
}

// close is harmless for a listener that its server has closed already.
func (p *ports) close() {
	for _, l := range []net.Listener{p.sql, p.peer, p.http} {
		if l != nil {
			_ = l.Close()
		}
	}
}
