package plan

import (
	"context"
	"net"
	"testing"

	driver "github.com/go-sql-driver/mysql"
)

// rawConnection returns the socket of a connection that has logged in.
func rawConnection(t *testing.T, address string) (socket net.Conn) {
	t.Helper()
	config := driver.NewConfig()
	config.Net, config.Addr = "tcp", address
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return socket, err
	}
	connector, err := driver.NewConnector(config)
	check(t, err)
	conn, err := connector.Connect(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return socket
}

func TestHotStatementsHardlyAllocate(t *testing.T) {
	const comQuery, errorPacket, allowed = 3, 0xFF, 5
	f, _ := newBank(t)
	socket, answer := rawConnection(t, f.address), make([]byte, 16<<10)
	sender := func(statement string) func() {
		packet := append([]byte{byte(len(statement) + 1), 0, 0, 0, comQuery}, statement...)
		return func() {
			_, err := socket.Write(packet)
			n, _ := socket.Read(answer) // a small answer is one write on loopback
			if err != nil || n < 5 || answer[4] == errorPacket {
				t.Fatalf("%s: %v %q", statement, err, answer[:n])
			}
		}
	}
	sender("BEGIN")()
	for _, statement := range []string{
		"SELECT owner FROM account WHERE branch = 1 AND id = 5",
		"SELECT SUM(balance), COUNT(DISTINCT owner) FROM account WHERE branch = 1 AND id BETWEEN 0 AND 99",
		"SELECT DISTINCT owner FROM account WHERE branch = 1 AND id BETWEEN 0 AND 99 ORDER BY owner",
		"SELECT owner, AVG(balance) FROM account WHERE (branch, id) IN ((0, 1), (1, 2), (1, 12)) GROUP BY owner",
		"SELECT b.owner FROM account a JOIN account b ON b.branch = 1 AND b.id = a.id WHERE a.branch = 0 AND a.id < 20",
		"SELECT b.owner FROM account a, account b WHERE a.branch = 0 AND a.id = 1 AND b.branch = 1 AND b.id = 2",
		"UPDATE account SET balance = balance + 1.5e0 WHERE branch = 1 AND id = 5",
		"INSERT INTO account VALUES (3, 1, 'a', 1), (3, 2, 'b', 2) ON DUPLICATE KEY UPDATE balance = 0",
	} {
		if n := testing.AllocsPerRun(200, sender(statement)); n > allowed {
			t.Errorf("%v allocations: %s", n, statement)
		}
	}
}
