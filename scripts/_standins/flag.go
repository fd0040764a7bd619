// Package flag stands in for Go's own flags. The hub's flags are pflag's, which names
// these types only so that a program can mix the two kinds, and the hub does not.
package flag

type Value interface {
	String() string
	Set(string) error
}

type Flag struct {
	Name, Usage, DefValue string
	Value                 Value
}

type FlagSet struct{}

const leftOut = "this program was built without package flag"

func (*FlagSet) Parse([]string) error      { panic(leftOut) }
func (*FlagSet) VisitAll(func(*Flag))      { panic(leftOut) }
func (*FlagSet) Var(Value, string, string) { panic(leftOut) }
func (*FlagSet) StringVar(...any)          { panic(leftOut) }
func (*FlagSet) IntVar(...any)             { panic(leftOut) }
func (*FlagSet) Int64Var(...any)           { panic(leftOut) }
func (*FlagSet) UintVar(...any)            { panic(leftOut) }
func (*FlagSet) Uint64Var(...any)          { panic(leftOut) }
func (*FlagSet) DurationVar(...any)        { panic(leftOut) }
func (*FlagSet) Float64Var(...any)         { panic(leftOut) }
