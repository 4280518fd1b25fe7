package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificates are the files of a new authority, and of one loopback certificate that it signed for
// servers and clients alike.
type Certificates struct {
	CAFile, CertFile, KeyFile string

	authority *x509.Certificate
}

// NewCertificates makes a set that no other set trusts.
func NewCertificates(tb TB) *Certificates {
	tb.Helper()
	authority, authorityKey := sign(tb, &x509.Certificate{
		Subject: pkix.Name{CommonName: "rig authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := sign(tb, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "rig"},
		IPAddresses: []net.IP{net.ParseIP(Loopback)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, authorityKey)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	Must(tb, err)

	dir := Dir(tb)
	save := func(name, kind string, content []byte) string {
		return writeFile(tb, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	return &Certificates{
		CAFile:    save("ca.pem", "CERTIFICATE", authority.Raw),
		CertFile:  save("cert.pem", "CERTIFICATE", leaf.Raw),
		KeyFile:   save("key.pem", "PRIVATE KEY", keyBytes),
		authority: authority,
	}
}

// sign gives a certificate a new key. With no parent, the certificate is self-signed.
func sign(tb TB, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(tb, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	Must(tb, err)
	certificate, err := x509.ParseCertificate(raw)
	Must(tb, err)
	return certificate, key
}

// client returns a client's TLS configuration, or nil if c is nil.
func (c *Certificates) client(tb TB) *tls.Config {
	tb.Helper()
	if c == nil {
		return nil
	}
	own, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	Must(tb, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(c.authority)
	return &tls.Config{RootCAs: trusted, Certificates: []tls.Certificate{own}}
}
