package hcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"unsafe"

	"golang.org/x/sys/windows"
)

var computeCore = windows.NewLazySystemDLL("computecore.dll")

// operationTime is in milliseconds.
const operationTime = 4 * 60 * 1000

// call runs a function of the service that returns an HRESULT, or nothing.
//
//go:uintptrescapes
func call(function string, args ...uintptr) error {
	proc := computeCore.NewProc(function)
	if proc.Find() != nil {
		return explained(function, noService)
	}
	if result, _, _ := proc.Call(args...); int32(result) < 0 {
		return explained(function, hresult(result))
	}
	return nil
}

func explained(function string, code hresult) error {
	account := "YOUR-ACCOUNT"
	if current, err := user.Current(); err == nil {
		account = current.Username
	}
	if advice := remedy(code, account); advice != "" {
		return fmt.Errorf("%s (%w)", advice, code)
	}
	return fmt.Errorf("%s: %w: %s", function, code, windows.Errno(code).Error())
}

// operate runs a function that takes an operation. Its true outcome, and its answer, come from waiting on that.
// It gives up when ctx ends, or after operationTime.
func operate(ctx context.Context, begin func(operation uintptr) error) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	create := computeCore.NewProc("HcsCreateOperation")
	if create.Find() != nil {
		return "", explained(create.Name, noService)
	}
	operation, _, _ := create.Call(0, 0)
	if operation == 0 {
		return "", errors.New("HcsCreateOperation failed")
	}
	closeOperation := func() { _ = call("HcsCloseOperation", operation) } // it returns nothing
	if err := begin(operation); err != nil {
		closeOperation()
		return "", err
	}
	return waitUnlessCancelled(ctx, func() (string, error) {
		defer closeOperation()
		var result *uint16
		err := call("HcsWaitForOperationResult", operation, operationTime, uintptr(unsafe.Pointer(&result)))
		answer := take(result)
		if err != nil {
			return "", fmt.Errorf("%w %s", err, answer)
		}
		return answer, nil
	})
}

// take returns a string that the service allocated, and frees it.
func take(text *uint16) string {
	defer windows.LocalFree(windows.Handle(unsafe.Pointer(text))) //nolint:errcheck // nothing to be done
	return windows.UTF16PtrToString(text)
}

// wide converts a path, an id or JSON, none of which can hold a NUL.
func wide(text string) *uint16 {
	converted, _ := windows.UTF16PtrFromString(text)
	return converted
}

// wideJSON gives nil for no document.
func wideJSON(document object) *uint16 {
	if document == nil {
		return nil
	}
	encoded, _ := json.Marshal(document) // only maps, strings, numbers and booleans
	return wide(string(encoded))
}

// system is the handle of a compute system.
type system uintptr

func createSystem(ctx context.Context, id string, document object) (created system, err error) {
	_, err = operate(ctx, func(operation uintptr) error {
		return call("HcsCreateComputeSystem", uintptr(unsafe.Pointer(wide(id))), uintptr(unsafe.Pointer(wideJSON(document))),
			operation, 0, uintptr(unsafe.Pointer(&created)))
	})
	return created, err
}

// do runs one of the functions that take a system, an operation and options.
func (s system) do(ctx context.Context, function string, options object) (answer string, err error) {
	return operate(ctx, func(operation uintptr) error {
		return call(function, uintptr(s), operation, uintptr(unsafe.Pointer(wideJSON(options))))
	})
}

// waitForExit returns the document that says how the system ended.
func (s system) waitForExit() (status string, err error) {
	var result *uint16
	err = call("HcsWaitForComputeSystemExit", uintptr(s), windows.INFINITE, uintptr(unsafe.Pointer(&result)))
	return take(result), err
}

// setAccess runs HcsGrantVmAccess or HcsRevokeVmAccess.
func setAccess(function, id, path string) error {
	return call(function, uintptr(unsafe.Pointer(wide(id))), uintptr(unsafe.Pointer(wide(path))))
}
