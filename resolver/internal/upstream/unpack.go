package upstream

import (
	"bytes"
	"encoding/binary"

	"github.com/miekg/dns"
)

// unpack reads a reply to q, whose wire form is asked. Like [dns.Msg.Unpack],
// it returns what it could read beside an error.
func unpack(packet, asked []byte, q Question) (*dns.Msg, error) {
	if m := unpackEchoed(packet, asked, q); m != nil {
		return m, nil
	}
	m := new(dns.Msg)
	return m, m.Unpack(packet)
}

// unpackEchoed gives what miekg/dns would for a sound reply that repeats the
// question to the letter, and otherwise nil. The library would decode the
// question's name again for each record that points to it, which is most of
// them and half of its work.
func unpackEchoed(packet, asked []byte, q Question) *dns.Msg {
	if len(packet) < headerLen || binary.BigEndian.Uint16(packet[4:]) != 1 || !bytes.HasPrefix(packet[headerLen:], asked) {
		return nil
	}
	// One allocation holds the message and the slices of a small reply.
	all := new(struct {
		dns.Msg
		question [1]dns.Question
		records  [4]dns.RR
	})
	m := &all.Msg
	records := all.records[:0]
	off := headerLen + len(asked)
	if m.Unpack(packet[:headerLen]) != nil {
		return nil
	}
	all.question[0] = dns.Question{Name: q.Name, Qtype: q.Type, Qclass: dns.ClassINET}
	m.Question = all.question[:]
	for i, section := range [...]*[]dns.RR{&m.Answer, &m.Ns, &m.Extra} {
		first := len(records)
		for range binary.BigEndian.Uint16(packet[6+2*i:]) {
			rr, next, err := unpackRecord(packet, off, q.Name)
			if err != nil || next == off {
				return nil
			}
			records = append(records, rr)
			off = next
		}
		if last := len(records); last > first {
			*section = records[first:last:last]
		}
	}
	if opt := m.IsEdns0(); opt != nil {
		m.Rcode |= opt.ExtendedRcode()
	}
	return m
}

func unpackRecord(packet []byte, off int, question string) (rr dns.RR, next int, err error) {
	const toQuestion, fixedLen = 0xC000 | headerLen, 2 + 10
	fixed := packet[off:]
	if len(fixed) < fixedLen || binary.BigEndian.Uint16(fixed) != toQuestion {
		return dns.UnpackRR(packet, off)
	}
	h := dns.RR_Header{
		Name: question, Rrtype: binary.BigEndian.Uint16(fixed[2:]), Class: binary.BigEndian.Uint16(fixed[4:]),
		Ttl: binary.BigEndian.Uint32(fixed[6:]), Rdlength: binary.BigEndian.Uint16(fixed[10:]),
	}
	// Some types read to the end of what they are given.
	end := min(off+fixedLen+int(h.Rdlength), len(packet))
	return dns.UnpackRRWithHeader(h, packet[:end], off+fixedLen)
}
