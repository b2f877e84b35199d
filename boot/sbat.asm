; shim loads only an image that has this section. The number after the component name is the SBAT generation,
; which allows a vulnerable build to be revoked.

section .sbat progbits alloc noexec nowrite
	db	"sbat,1,SBAT Version,sbat,1,https://github.com/rhboot/shim/blob/main/SBAT.md", 10
	db	"pmutest,1,pmutest,pmutest,", VERSION, ",README.md", 10
