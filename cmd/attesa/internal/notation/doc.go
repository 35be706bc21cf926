// Package notation reads filters and TESTs as people type them, warns of likely slips,
// and spells waits the same way.
package notation
