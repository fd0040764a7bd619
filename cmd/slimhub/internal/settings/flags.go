// This file puts the table on a command line. Flags only collect text: values
// are judged by Load, so that one bad value does not hide the next.

package settings

import (
	"strings"

	"github.com/spf13/pflag"
)

// Flags is what a command line said.
type Flags struct {
	config *flagTexts
	texts  map[*setting]*flagTexts
}

// flagTexts is a pflag.Value that keeps every text given for one flag.
type flagTexts struct {
	given    []string
	fallback string // fallback is the default that the help shows.
	isSwitch bool
}

func (f *flagTexts) Set(text string) error { f.given = append(f.given, text); return nil }

func (f *flagTexts) String() string { return f.fallback }

func (f *flagTexts) Type() string {
	if f.isSwitch {
		return "bool"
	}
	return "text"
}

func (f *flagTexts) last() string { return f.given[len(f.given)-1] }

// AddFlags gives set a flag for every setting, and --config.
func AddFlags(set *pflag.FlagSet) *Flags {
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-")
		if flag, ok := flagAliases[name]; ok {
			name = flag
		}
		return pflag.NormalizedName(name)
	})
	flags := &Flags{config: &flagTexts{}, texts: map[*setting]*flagTexts{}}
	set.VarP(flags.config, "config", "c", "TOML `FILE` of settings (default: $"+configVariable+")")
	plain := defaults()
	for _, def := range table {
		field := def.field(plain)
		texts := &flagTexts{fallback: strings.Trim(field.toml(), `"[]`)}
		_, texts.isSwitch = field.(onOff)
		flags.texts[def] = texts
		flag := set.VarPF(texts, def.flag, shorthands[def.flag], def.help)
		if texts.isSwitch {
			flag.NoOptDefVal = "true"
		}
	}
	return flags
}

// JoinSwitches rewrites `--shared-key off` as `--shared-key=off`, the only form
// in which pflag lets a switch have a value. It suits a verb that takes no operands.
func JoinSwitches(set *pflag.FlagSet, args []string) []string {
	var joined []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if name, long := strings.CutPrefix(arg, "--"); long && i+1 < len(args) {
			flag := set.Lookup(name)
			if flag != nil && flag.NoOptDefVal != "" && (onOff{new(bool)}).set(args[i+1]) == nil {
				i++
				arg += "=" + args[i]
			}
		}
		joined = append(joined, arg)
	}
	return joined
}
