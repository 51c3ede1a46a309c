# Writes the man page from the program's own help: awk -v program=PATH -f manual.awk

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

# Fills `lines`, and returns their number.
function run(arguments, lines,    command, count, line) {
    command = program " " arguments
    while ((command | getline line) > 0)
        lines[++count] = line
    if (close(command) != 0 || !count) {
        print "manual.awk: " command " failed" >"/dev/stderr"
        exit 1
    }
    return count
}

# An option's line is "  --name [PLACEHOLDER]" and then its help.
function put_option(line,    words, placeholder) {
    split(line, words, " ")
    line = substr(line, length("  " words[1] " ") + 1)
    placeholder = line ~ /^ / ? "" : words[2]
    line = substr(line, length(placeholder) + 1)
    sub(/^ +/, "", line)
    print ".TP\n\\fB" escaped(words[1]) "\\fR" (placeholder == "" ? "" : " \\fI" escaped(placeholder) "\\fR")
    if (line != "")
        print escaped(line)
}

function put_command(name,    lines, count, i, line, part) {
    count = run(name " --help", lines)
    print ".SS " name "\n.B " escaped(substr(lines[1], length("Usage: ") + 1))
    for (i = 2; i <= count; i++) {
        line = lines[i]
        if (line == "Options:" || line == "Examples:") {
            part = line
            if (part == "Examples:")
                print "Examples:\n.RS\n.nf"
        } else if (line ~ /^Each option is also/) {
            i++
        } else if (line == "") {
            if (lines[i + 1] != "Options:")
                print (part == "Examples:" ? ".sp" : ".PP")
        } else if (part == "Options:" && line ~ /^  --/) {
            put_option(line)
        } else if (part == "" && line ~ /^ /) {
            print ".nf\n" escaped(line) "\n.fi"
        } else {
            sub(part == "Examples:" ? "^  " : "^ +", "", line)
            print escaped(line)
        }
    }
    print ".fi\n.RE"
}

BEGIN {
    run("--version", version)
    count = run("--help", overview)
    print ".TH STACKWELL 1 \"\" \"" version[1] "\" \"User Commands\"\n.nh\n.ad l"
    print ".SH NAME\nstackwell \\- collect and query profiles, timelines and crashes"
    print ".SH SYNOPSIS\n.B stackwell\n.I COMMAND\n.RI [ OPTION ...]"
    print ".SH DESCRIPTION\n" escaped(overview[1])
    for (i = 2; i <= count; i++) {
        if (overview[i] ~ /^  [a-z]/) {
            split(overview[i], words, " ")
            names[++name_count] = words[1]
            sub(/^ +[^ ]+ +/, "", overview[i])
            print ".TP\n.B " words[1] "\n" escaped(overview[i])
        }
    }
    print ".SH COMMANDS"
    for (i = 1; i <= name_count; i++)
        put_command(names[i])
    print ".SH ENVIRONMENT"
    print escaped("Each option is also a variable: --some-name is STACKWELL_SOME_NAME.")
    print escaped("The command line wins over the environment, and that over the file named by --config.")
    print ".SH SEE ALSO"
    print "The manual, in\n.I share/doc/stackwell/docs\nunder the prefix that Stackwell is installed in."
}
