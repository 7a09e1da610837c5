// Package peerv1 is the code generated from peer.proto, the protocol between
// gateways. It imports nothing of ours.
package peerv1
