// Package codec holds SQL values and turns them into keys and rows.
//
// A [Value] is unboxed and may point into the buffer that it was decoded from.
// A [Type] says what a column may hold. Keys compare as bytes just as their
// values compare in SQL, strings by MySQL's collation weights; they cannot be
// decoded. Rows name their columns by id, so adding or dropping a column
// rewrites nothing.
//
// Keys, rows, the numbers of kinds and types, and the collation weights are disk
// formats. The golden tests pin them.
package codec
