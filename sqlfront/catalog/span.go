package catalog

import "github.com/shoaldb/shoal/txn"

// Span covers all of the catalog's own rows.
func Span() txn.Span { return txn.Span{Start: []byte{keyPrefix}, End: []byte{keyPrefix + 1}} }
