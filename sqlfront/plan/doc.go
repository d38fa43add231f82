// Package plan compiles statements for package exec, and caches the result.
//
// A statement's text is first scanned into a template, with its literals lifted
// out and its lists cut to one element:
//
//	SELECT a, 1 FROM t /* any comment */ WHERE b = 'x' AND c IN (4, 5, 6)
//	SELECT a, 1 FROM t WHERE b = ? AND c IN (?)
//
// The template, the kinds of the lifted values and the session's [Scope] are the
// cache's key. On a miss the engine binds the template, which resolves names and
// checks privileges, and we compile its bound plan: we choose the indexes and the
// order of joins. What we cannot answer exactly as MySQL does is left to the
// engine, and the cache remembers that too.
//
// A connection gets a plan from [Session.Text] or [Session.Prepared], starts a
// statement in its transaction, and calls [Session.Run].
package plan
