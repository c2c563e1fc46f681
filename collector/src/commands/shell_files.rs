//! `spinwatt completions` and `spinwatt man`, both made from the command line's declaration.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::{Arg, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use itertools::Itertools;

pub fn completions(shell: Shell, mut program: Command) -> Result<()> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "spinwatt", &mut script);
    io::stdout()
        .write_all(&script)
        .context("cannot write the completions")
}

pub fn man(program: Command) -> Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let top = Man::new(program.clone());
    let mut page = Vec::new();
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    top.render_options_section(&mut page)?;
    add_subcommands(&program, &mut page)?;
    io::stdout()
        .write_all(&page)
        .context("cannot write the man page")
}

/// clap_mangen gives each subcommand a page. Here each is a section, so that there is one file to install.
fn add_subcommands(parent: &Command, page: &mut Vec<u8>) -> Result<()> {
    for command in parent
        .get_subcommands()
        .sorted_by_key(|command| command.get_display_order())
    {
        let name = command.get_bin_name().unwrap_or_default().to_uppercase();
        let usage = command.clone().render_usage().to_string();
        let mut section = Roff::new();
        section.control("SH", [name.as_str()]);
        section.text([bold(usage.trim_start_matches("Usage: "))]);
        for paragraph in command
            .get_about()
            .into_iter()
            .chain(command.get_after_help())
        {
            section
                .control("PP", [])
                .text([roman(paragraph.to_string())]);
        }
        section.to_writer(page)?;
        let mut options = Vec::new();
        Man::new(command.clone().mut_args(for_the_page)).render_options_section(&mut options)?;
        page.extend(
            String::from_utf8(options)?
                .replace("\n.SH ", "\n.SS ")
                .bytes(),
        );
        add_subcommands(command, page)?;
    }
    Ok(())
}

/// `--help` is listed once, at the top. A help's lines become paragraphs, since roff would join them.
fn for_the_page(arg: Arg) -> Arg {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let is_hidden = arg.is_hide_set() || arg.get_id() == "help";
    arg.help(help.replace('\n', "\n\n")).hide(is_hidden)
}
