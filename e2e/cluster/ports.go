package cluster

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the range that the kernel gives to outgoing
// connections, one of which could otherwise take a node's while it is down.
const lowestPort, portCount = 10000, 20000

var ports = struct {
	sync.Mutex
	next int
}{next: rand.N(portCount)}

// FreePorts returns the first of count loopback ports in a row that nothing listens on.
func FreePorts(count int) (first int, err error) {
	ports.Lock()
	defer ports.Unlock()
	free := 0
	for range portCount {
		if ports.next = (ports.next + 1) % portCount; ports.next == 0 {
			free = 0
		}
		port := lowestPort + ports.next
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			free = 0
			continue
		}
		_ = listener.Close()
		if free++; free == count {
			return port - count + 1, nil
		}
	}
	return 0, errors.New("no free ports")
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
