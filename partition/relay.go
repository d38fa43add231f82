package partition

import (
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// defaultRelayBytes is where halving the owner's traffic starts to be worth a hop.
const defaultRelayBytes = 64 << 10

// sendByRelay sends each record once, to the backup that its partition maps to.
// Acknowledgements come back directly, and watchProgress makes up for a relay that stalls.
func (s *Server) sendByRelay(records []byte) {
	type parcel struct {
		// route is the relay, then those that it passes on to.
		route   []layout.Node
		message []byte
	}
	var parcels []parcel
	for p, raw := range eachRecord(records) {
		route := s.replicas[p].term.relayRoute
		if len(route) == 0 {
			continue
		}
		i := slices.IndexFunc(parcels, func(p parcel) bool { return slices.Equal(p.route, route) })
		if i < 0 {
			i, parcels = len(parcels), append(parcels, parcel{route, Encode(tagRelay, &relayHeader{Owner: s.cfg.Node, Onward: route[1:]})})
		}
		parcels[i].message = append(parcels[i].message, raw...)
	}
	for _, p := range parcels {
		s.cfg.Network.Send(p.route[0], p.message)
	}
}

// relayRoute puts first the backup that relays for p. The mapping spreads partitions over the backups.
func relayRoute(p layout.Partition, backups []layout.Node) []layout.Node {
	if len(backups) == 0 {
		return nil
	}
	// Owners often take partitions in turn, so the number itself could map all of one owner's alike.
	i := int(layout.Route([]byte{byte(p), byte(p >> 8)}, len(backups)))
	return slices.Concat(backups[i:], backups[:i])
}

func (s *Server) receiveRelayed(body []byte) error {
	var header relayHeader
	records, err := header.UnmarshalMsg(body)
	if err != nil {
		return err
	}
	if len(header.Onward) > 0 {
		message := append(Encode(tagRelay, &relayHeader{Owner: header.Owner}), records...)
		for _, node := range header.Onward {
			s.cfg.Network.Send(node, message)
		}
	}
	return s.receiveRecords(header.Owner, records)
}
