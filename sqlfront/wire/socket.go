package wire

import (
	"errors"
	"io"
	"iter"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket is a net.Conn that spares a command one system call of three.
//
// net.Conn.Read first tries to read and only then waits. Just after a reply,
// that try nearly always finds nothing. It cannot be left out, because each
// Read makes the runtime forget that the socket became readable. So we stay in
// a single RawConn.Read for the life of the connection, as a coroutine that we
// resume whenever we want to wait.
type socket struct {
	net.Conn
	raw syscall.RawConn // nil if Conn has no descriptor

	await   func() (fd uintptr, ok bool) // returns when there is news on the socket
	stop    func()
	fd      int // open while the coroutine lives
	waitErr error

	drained  bool // the last read took all there was
	answered bool // and we have written since, so anything more will come as news
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	if file, ok := conn.(syscall.Conn); ok {
		if raw, err := file.SyscallConn(); err == nil {
			s.raw = raw
		}
	}
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if s.raw == nil {
		return s.Conn.Read(p)
	}
	wait := s.answered || s.await == nil
	s.drained, s.answered = false, false
	for {
		if wait {
			if err := s.wait(); err != nil {
				return 0, err
			}
		}
		n, err := syscall.Read(s.fd, p)
		switch {
		case n > 0:
			s.drained = n < len(p)
			return n, nil
		case err == nil:
			return 0, io.EOF
		case errors.Is(err, syscall.EAGAIN):
			wait = true
		case errors.Is(err, syscall.EINTR):
			wait = false
		default:
			return 0, os.NewSyscallError("read", err)
		}
	}
}

// wait returns at once when it starts the coroutine, and later when there is news.
func (s *socket) wait() error {
	if s.await == nil {
		s.await, s.stop = iter.Pull(func(yield func(uintptr) bool) {
			s.waitErr = s.raw.Read(func(fd uintptr) bool { return !yield(fd) })
		})
	}
	fd, ok := s.await()
	if !ok {
		s.await = nil
		return s.waitErr
	}
	s.fd = int(fd)
	return nil
}

func (s *socket) Write(p []byte) (int, error) {
	s.answered = s.drained
	return s.Conn.Write(p)
}

// release closes the socket. The goroutine that reads must call it: a Close
// from elsewhere fails every read and write, but returns only after this.
func (s *socket) release() {
	if s.stop != nil {
		s.stop()
	}
	_ = s.Close()
}

// hungUp reports, without reading, whether the client has closed its end.
// Any goroutine may call it.
func (s *socket) hungUp() (gone bool) {
	s.control(func(fd int) {
		polled := []unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
		ready, err := unix.Poll(polled, 0)
		gone = err == nil && ready > 0
	})
	return gone
}

// wake makes a waiting Read look again, once the client has hung up. If that
// came together with the last command, its news was spent on the command.
func (s *socket) wake() {
	s.control(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RD) })
}

// control does nothing once the socket is closed.
func (s *socket) control(do func(fd int)) {
	if s.raw != nil {
		_ = s.raw.Control(func(fd uintptr) { do(int(fd)) })
	}
}
