//go:build linux

package vmtest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"atelier/guest/wire"
)

// Shell is the program for every command that has no other. As sh or bash it runs its last argument
// or, with none, its input; on a terminal it then prompts with "$ ". Otherwise the command is itself a line.
//
// Lines end at a line break or a semicolon, $NAME is expanded, and there is no quoting. A script
// stops at the first line that fails. The commands are:
//
//	echo WORD...             print them
//	warn WORD...             print them on stderr
//	cat [FILE]               print a file of the workspace, one that the host put in the cage, or the input
//	write FILE WORD...       write them to a file of the workspace
//	rm FILE                  remove one
//	sleep                    wait until it is killed
//	exit CODE                end
//	GET URL [NAME:VALUE...]  make a request through the gateway, and print its status and body; also POST
//	deny PATH                report that a read-only mount refused a new file there
//	listen PORT              report that the cage listens there
func Shell(p *Process) int {
	command := p.Request.Command
	switch name := path.Base(command[0]); {
	case name != "sh" && name != "bash":
		code, _ := p.runLine(command)
		return code
	case len(command) > 1:
		code, _ := p.runScript(command[len(command)-1])
		return code
	}
	input := bufio.NewReader(p.Stdin)
	for {
		line, err := p.readLine(input)
		if code, exits := p.runScript(line); exits || err != nil {
			return code
		}
	}
}

func (p *Process) readLine(input *bufio.Reader) (string, error) {
	if p.Request.Terminal == nil {
		return input.ReadString('\n')
	}
	p.print(p.Stdout, "$ ")
	var line []byte
	for {
		key, err := input.ReadByte()
		if err != nil {
			return "", err
		}
		if key == '\r' || key == '\n' {
			p.print(p.Stdout, "\n")
			return string(line), nil
		}
		line = append(line, key)
		p.print(p.Stdout, string([]byte{key}))
	}
}

func (p *Process) print(to io.Writer, text string) {
	if p.Request.Terminal != nil {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	_, _ = io.WriteString(to, text) // a lost host kills the command
}

func (p *Process) runScript(script string) (code int, exits bool) {
	for line := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == '\n' || r == ';' }) {
		if words := strings.Fields(os.Expand(line, p.Getenv)); len(words) > 0 {
			code, exits = p.runLine(words)
		}
		if code != 0 || exits {
			break
		}
	}
	return code, exits
}

func (p *Process) runLine(words []string) (code int, exits bool) {
	p.owner.thawed.pass(p)
	name, args := words[0], words[1:]
	first := ""
	if len(args) > 0 {
		first = args[0]
	}
	number, _ := strconv.Atoi(first)
	var err error
	switch name {
	case "exit":
		return number, true
	case "echo":
		p.print(p.Stdout, strings.Join(args, " ")+"\n")
	case "warn":
		p.print(p.Stderr, strings.Join(args, " ")+"\n")
	case "cat":
		err = p.cat(first)
	case "write":
		err = p.guest.disk.replace(path.Join(p.Dir, first), []byte(strings.Join(args[min(len(args), 1):], " ")+"\n"))
	case "rm":
		err = os.Remove(path.Join(p.Dir, first))
	case "sleep":
		<-p.Done()
	case http.MethodGet, http.MethodPost:
		err = p.request(name, first, args[min(len(args), 1):])
	case "deny":
		err = p.Observe(wire.Observation{Seen: wire.Denied, Layer: "mount", Call: "openat", Args: "O_WRONLY|O_CREAT", Target: first, Errno: "EROFS"})
	case "listen":
		err = p.Listen(uint16(number))
	default:
		err = errors.New("not found")
	}
	if err != nil {
		p.print(p.Stderr, fmt.Sprintf("%s: %v\n", name, err))
		return 1, p.Err() != nil
	}
	return 0, p.Err() != nil
}

func (p *Process) cat(name string) error {
	switch {
	case name == "":
		_, err := io.Copy(p.Stdout, p.Stdin)
		return err
	case path.IsAbs(name):
		p.print(p.Stdout, p.File(name))
		return nil
	}
	content, err := os.ReadFile(path.Join(p.Dir, name))
	p.print(p.Stdout, string(content))
	return err
}

func (p *Process) request(method, url string, headers []string) error {
	request, err := http.NewRequestWithContext(p, method, url, nil)
	if err != nil {
		return err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Set(name, value)
	}
	response, err := p.HTTP().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	p.print(p.Stdout, fmt.Sprintf("%d %s\n", response.StatusCode, strings.TrimSpace(string(body))))
	return err
}
