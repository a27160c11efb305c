package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// key is one field of the settings, under the dotted name that it has in a file.
type key struct {
	name    string
	value   reflect.Value
	choices []string
}

func keysOf(table reflect.Value, prefix string) (keys []key) {
	for field, value := range table.Fields() {
		name := prefix + field.Tag.Get("toml")
		switch {
		case field.Anonymous:
			keys = append(keys, keysOf(value, prefix)...)
		case value.Kind() == reflect.Struct:
			keys = append(keys, keysOf(value, name+".")...)
		default:
			keys = append(keys, key{name, value, strings.Fields(field.Tag.Get("oneof"))})
		}
	}
	return keys
}

// takesTexts marks the lists in which the decoder would also accept a table of unchecked fields.
func (k key) takesTexts() bool {
	return k.value.Kind() == reflect.Slice && k.value.Type().Elem().Kind() == reflect.Struct
}

// shape says what kind of value the key takes.
func (k key) shape() string {
	switch k.value.Interface().(type) {
	case Size:
		return `a size with its unit, such as "512M" or "4G"`
	case bool:
		return "true or false"
	case string:
		return "text in quotes"
	case int:
		return "a whole number"
	case float64:
		return "a number"
	case Services:
		return `a table of commands, such as [services] and below it db = "redis-server"`
	case Variables:
		return `a table, such as { NAME = "value" }`
	case []uint16:
		return "a list of ports, such as [5432]"
	default:
		return `a list, such as ["one", "two"]`
	}
}

// check validates a decoded value, and puts a choice in its canonical spelling.
func (k key) check() error {
	switch value := k.value.Addr().Interface().(type) {
	case *Size:
		// The decoder stores a bare number as it is, and nobody means so few bytes.
		if *value != 0 && *value < 1<<20 {
			return errors.New("must be " + k.shape() + ", and at least 1M")
		}
	case *int, *float64:
		if number := k.value.Convert(reflect.TypeFor[float64]()).Float(); !(number >= 0 && number <= 1<<22) {
			return fmt.Errorf("must be a positive number up to %d", 1<<22)
		}
	case *[]uint16:
		if slices.Contains(*value, 0) {
			return errors.New("takes ports from 1 to 65535")
		}
	case *Services:
		return value.check()
	case *string:
		if *value != "" {
			return k.choose(value)
		}
	case *[]string:
		for i := range *value {
			if err := k.choose(&(*value)[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k key) choose(value *string) error {
	if len(k.choices) == 0 {
		return nil
	}
	*value = strings.ToLower(strings.TrimSpace(*value))
	if !slices.Contains(k.choices, *value) {
		return fmt.Errorf("takes %s, not %.40q", strings.Join(k.choices, ", "), *value)
	}
	return nil
}
